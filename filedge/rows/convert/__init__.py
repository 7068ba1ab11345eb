"""From text to typed values, in whichever spelling a file uses."""
