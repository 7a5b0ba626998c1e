"""What Argo's languages inherit from Go: its numbers, strings, times and regular expressions."""
