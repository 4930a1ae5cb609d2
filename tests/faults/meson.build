faults_test = executable('faults_test',
  'faults_test.cpp', 'heap.cpp', 'heap_test.cpp', 'ring_test.cpp', 'system_calls.cpp', 'tracer.cpp', 'workloads.cpp',
  dependencies: internals_test_dep,
)
test('faults', faults_test, kwargs: test_settings)
