from .compress_features import CompressFeatures
from .diffusion import DiffusionTransform
from .s3gc_transform import S3GCTransform

__all__ = ['CompressFeatures', 'DiffusionTransform', 'S3GCTransform']
