test('subproject', find_program('subproject_test.py'), suite: 'adoption', timeout: 900, priority: 1)

if with_examples and not meson.is_subproject()
  installed_targets = installed_libraries
  foreach name, program : examples
    installed_targets += program
  endforeach
  test('installed', find_program('installed_test.py'),
    args: [meson.project_build_root(), cpp.cmd_array()],
    depends: installed_targets,
    suite: 'installed',
    timeout: 300,
  )
endif
