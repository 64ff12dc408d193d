"""The nightly loop in any repository: `init` sets it up, jobs search, and `publish` reports."""
