ramie_sources += files('signal_set.cpp')
