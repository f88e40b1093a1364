"""One module a subject. Each registers its functions with @benchmark, and is found by itself."""
