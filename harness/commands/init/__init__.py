"""What `harness init` learns from one run of a project's evaluation, and the declaration that it drafts."""
