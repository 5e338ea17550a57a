"""Old paths of `harness.observers.printed`, until their last users have moved."""
