stress_test = executable('stress_test', 'mischief.cpp', 'network.cpp', 'stress_test.cpp', 'waiting.cpp',
  cpp_args: '-DWITH_HTTP=' + ramie_http_dep.found().to_int().to_string(),
  dependencies: [test_dep, ramie_http_dep],
)
test('stress', stress_test, kwargs: test_settings)
