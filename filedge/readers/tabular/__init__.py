"""What CSV, Excel and fixed-width files share: headers, quoting, and lines that are not data."""
