ramie_sources += files('descriptor.cpp', 'file.cpp', 'open.cpp', 'open_file.cpp')
