tls_test = executable('tls_test', 'tls_test.cpp', dependencies: [test_dep, ramie_tls_dep])
test('tls', tls_test, kwargs: test_settings)
