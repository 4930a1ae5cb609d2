ramie_sources += files(
  'timer_wheel.cpp',
)
