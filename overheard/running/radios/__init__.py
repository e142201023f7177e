"""Back end `hardware`: a radio's process, and the recorder that all of them report to."""
