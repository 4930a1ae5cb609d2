examples_test = executable('examples_test', 'chat_test.cpp', 'echo_test.cpp', 'kv_test.cpp', 'proxy_udp_test.cpp',
  cpp_args: '-DRAMIE_EXAMPLES="examples/"', # Relative to the top of the build folder.
  dependencies: test_dep,
)
test('examples', examples_test,
  depends: [examples['chat'], examples['echo'], examples['kv'], examples['load'], examples['proxy'], examples['udp']],
  workdir: meson.project_build_root(),
  kwargs: test_settings,
)
