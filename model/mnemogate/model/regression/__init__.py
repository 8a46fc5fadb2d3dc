"""What the memories that map rows of numbers to rows of numbers share."""
