ramie_sources += files(
  'deadlock.cpp',
  'overflow.cpp',
  'runaways.cpp',
  'signal_hook.cpp',
  'steward.cpp',
  'sysmon.cpp',
)
