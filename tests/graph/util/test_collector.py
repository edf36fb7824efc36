"""Python's collector is left as the program had it."""

from support.scripts import printed_by


def test_importing_jax_keeps_the_programs_settings_and_its_garbage_collectable():
    code = """
        import gc, weakref

        class Ring:
            pass

        print(gc.isenabled())
        ring = Ring()
        ring.next, watched = ring, weakref.ref(ring)
        if sys.argv[1] == "frozen":
            gc.freeze()
            gc.disable()
        fg.function(fg.sin, jit_compile=True)(fg.ones([2]))
        del ring
        gc.collect()
        print(gc.isenabled(), watched() is None)
    """
    assert printed_by(code, "plain") == ["True", "True True"]
    assert printed_by(code, "frozen") == ["True", "False False"]
