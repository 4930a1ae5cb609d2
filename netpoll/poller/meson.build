ramie_sources += files(
  'epoll_set.cpp',
  'net_poller.cpp',
  'operation.cpp',
  'poll_desc.cpp',
  'ring.cpp',
  'traffic.cpp',
  'watching.cpp',
)
