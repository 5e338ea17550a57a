"""The agent: its tools, its prompt, and the back ends that drive it. Nothing here knows a check."""
