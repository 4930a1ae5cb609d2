ramie_sources += files(
  'guard.cpp',
  'stack_pool.cpp',
)
