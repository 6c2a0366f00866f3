from .s3gc import S3GC

__all__ = ['S3GC']
