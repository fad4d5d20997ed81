"""The files that make programs outside the sandbox run code, and putting them back."""
