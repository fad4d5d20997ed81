"""Every edit format plans changes in bytes; one function commits them."""
