"""The built-in checks, one a file. Each is registered exactly as a plugin is."""
