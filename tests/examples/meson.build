examples_test_sources = ['chat_test.cpp', 'echo_test.cpp', 'proxy_udp_test.cpp']
tested_examples = [examples['chat'], examples['echo'], examples['load'], examples['proxy'], examples['udp']]
if 'kv' in examples
  examples_test_sources += 'kv_test.cpp'
  tested_examples += examples['kv']
endif
if 'http-websocket' in examples
  examples_test_sources += 'websocket_test.cpp'
  tested_examples += examples['http-websocket']
endif

examples_test = executable('examples_test', examples_test_sources,
  cpp_args: '-DRAMIE_EXAMPLES="examples/"', # Relative to the top of the build folder.
  dependencies: test_dep,
)
test('examples', examples_test,
  depends: tested_examples,
  workdir: meson.project_build_root(),
  kwargs: test_settings,
)
