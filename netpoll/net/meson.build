ramie_sources += files(
  'endpoint.cpp',
  'resolve.cpp',
  'serve.cpp',
  'socket_address.cpp',
  'stream_socket.cpp',
  'tcp.cpp',
)
