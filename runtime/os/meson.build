ramie_sources += files(
  'bell.cpp',
  'cpus.cpp',
  'process.cpp',
  'report.cpp',
  'spin_lock.cpp',
  'threads.cpp',
)
