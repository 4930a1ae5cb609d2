if ramie_tls_dep.found()
  asio_test = executable('asio_test', 'sync_stream_test.cpp', 'use_fiber_test.cpp',
    dependencies: [test_dep, ramie_asio_dep, ramie_tls_dep],
  )
  test('asio', asio_test, kwargs: test_settings)
endif
