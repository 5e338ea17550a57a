"""Plain values: what is declared and what is recorded. Nothing here touches a file or a process."""
