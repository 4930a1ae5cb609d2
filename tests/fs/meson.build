fs_test = executable('fs_test', 'descriptor_signal_test.cpp', 'file_test.cpp', dependencies: test_dep)
test('fs', fs_test, kwargs: core_test_settings)
