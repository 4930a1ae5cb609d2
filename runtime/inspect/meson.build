ramie_sources += files(
  'delays.cpp',
  'events.cpp',
  'freezer.cpp',
  'recorder.cpp',
)
