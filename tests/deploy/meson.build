if with_examples and ramie_http_dep.found()
  deploy_test = executable('deploy_test', 'deploy_test.cpp',
    cpp_args: '-DRAMIE_DEPLOY="@0@/"'.format(meson.project_source_root() / 'deploy'),
    dependencies: test_dep,
  )
  test('deploy', deploy_test,
    depends: examples['http'],
    workdir: meson.project_build_root(),
    suite: 'once',
    kwargs: test_settings,
  )
endif
