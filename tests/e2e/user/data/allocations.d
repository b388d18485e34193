pid$target::work:entry { self->working = 1; }
pid$target::work:return { self->working = 0; }
pid$target::malloc:entry /self->working/ { @[arg0] = count(); }
END { printa("%d:%@d ", @); }
