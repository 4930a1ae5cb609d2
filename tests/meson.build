# One folder and one doctest program per module. Its meson.build reads:
#
#   sync_test = executable('sync_test', 'channel_test.cpp', 'mutex_test.cpp', dependencies: test_dep)
#   test('sync', sync_test, kwargs: test_settings)
#
# support/meson.build has the variants of both.

subdir('support')
subdir('sync')
subdir('net')
subdir('fs')

if with_examples
  subdir('examples')
endif
if not meson.is_cross_build()
  subdir('consumer')
  subdir('deploy')
  subdir('tree')
endif
subdir('runtime')
subdir('stress')
# A sanitizer makes system calls of its own and dies if they fail, and qemu-user has neither ptrace nor seccomp.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  subdir('faults')
endif
subdir('inspect')
# The explorer plays every CPU's orderings itself, and switches stacks behind a sanitizer's back.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  subdir('model')
endif
if ramie_http_dep.found()
  subdir('http')
  subdir('fuzz')
endif
subdir('simulation')
subdir('stream')
if ramie_tls_dep.found()
  subdir('tls')
endif
if ramie_asio_dep.found()
  subdir('asio')
endif
