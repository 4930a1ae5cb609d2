# Small programs on the public API alone.

example_dep = declare_dependency(
  link_with: static_library('command_line', 'command_line.cpp', dependencies: ramie_dep),
  dependencies: ramie_dep,
)

# Each program that is built, by name. The tests in tests/examples find them in this folder.
examples = {}
foreach name : ['echo', 'load']
  examples += {name: executable('ramie-' + name, name + '.cpp', dependencies: example_dep)}
endforeach
