"""Export and fine-tuning of PyTorch weights. The only package that imports torch and ultralytics."""
