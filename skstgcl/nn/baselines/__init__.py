"""The encoders that the paper compares with. All else in their networks is the detector's own."""
