# The pollers, and the sockets and files built on them.
