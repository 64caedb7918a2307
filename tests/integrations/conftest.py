import os

import torch

# Triton reads this when it is first imported, which any of the tested libraries may cause.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
