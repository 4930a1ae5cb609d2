# Debian's doctest has no pkg-config file, so the header is looked for first.
doctest_dep = cpp.has_header('doctest/doctest.h') ? declare_dependency() : dependency('doctest', include_type: 'system')

support_dep = declare_dependency(
  compile_args: [
    '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
    '-DDOCTEST_CONFIG_USE_STD_HEADERS',
    '-DRAMIE_TEST_EMULATED=' + meson.is_cross_build().to_string(),
  ],
  include_directories: ramie_private_includes,
  dependencies: [ramie_dep, liburing_dep, doctest_dep],
)

support_sources = ['main.cpp', 'client.cpp', 'fixture.cpp', 'process.cpp']
test_dep = declare_dependency(
  link_with: static_library('test_support', support_sources, dependencies: support_dep),
  dependencies: support_dep,
)

test_settings = {'timeout': 120}
