"""Detection: where are the faces in this photograph?"""
