"""The programs behind `resource`, `http` and `data` templates. Each is its pod's main container."""
