ramie_sources += files(
  'endpoint.cpp',
  'gathered_write.cpp',
  'resolve.cpp',
  'send_file.cpp',
  'serve.cpp',
  'socket_address.cpp',
  'stream_socket.cpp',
  'tcp.cpp',
)
