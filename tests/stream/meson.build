if ramie_tls_dep.found()
  stream_test = executable('stream_test', 'stream_test.cpp', dependencies: [test_dep, ramie_tls_dep])
  test('stream', stream_test, kwargs: test_settings)
endif
