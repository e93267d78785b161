"""The core: sound and pictures in, events out. No files, sockets, threads or clocks."""
