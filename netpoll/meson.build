# The pollers, and the sockets and files built on them.

ramie_public_includes += include_directories('include')
subdir('poller')
subdir('fs')
subdir('net')
subdir('signal')
subdir('testing')
ramie_sources += files('stream/error.cpp', 'stream/input_buffer.cpp')
