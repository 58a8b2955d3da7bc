"""The one training path: a plan, shards that run its schedule, and the loop over episodes."""
