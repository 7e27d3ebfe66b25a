"""Admission over gRPC, in front of a server or inside one. It needs the extra `grpc`."""

from .interceptors import AdmissionInterceptor, AsyncAdmissionInterceptor

__all__ = ["AdmissionInterceptor", "AsyncAdmissionInterceptor"]
