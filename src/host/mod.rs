//! What the harness needs of the machine it runs on: programs, child processes and folders.
