"""What the operating system is asked for: files, child processes and native output."""
