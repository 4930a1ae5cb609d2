test('consumer', find_program('consumer_test.py'), args: meson.project_source_root(), suite: 'consumer', timeout: 600)
