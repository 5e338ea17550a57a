"""The built-in checks, one a file or folder. Each is registered exactly as a plugin is.

Every check is imported at each start, so it imports pandas only inside its functions.
"""
