"""What happens next: the engine that decides, and everything that carries its decisions out."""
