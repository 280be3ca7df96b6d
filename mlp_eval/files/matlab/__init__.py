"""The files of MATLAB and Octave: level 5, version 7.3 and Octave's text."""
