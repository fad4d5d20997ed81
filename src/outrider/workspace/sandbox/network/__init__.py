"""Which hosts and sockets confined commands may reach, and the services that hold them to it."""
