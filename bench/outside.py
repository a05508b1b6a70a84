"""Three well-known architectures from outside the suite, laid out as in their papers."""

from network import Network


def densenet121() -> bytes:
    net = Network((1, 224, 224, 3))
    x = net.pool(net.conv(net.inputs[0], 64, 7, 2), 3, 2)
    for block, layers in enumerate((6, 12, 24, 16)):
        if block:
            x = net.pool(net.conv(net.norm_relu(x), x.shape[3] // 2, 1, relu=False), 2, 2, "AVERAGE")
        for _ in range(layers):
            x = net.concat(x, net.conv(net.conv(net.norm_relu(x), 128, 1), 32, 3, relu=False))
    return net.finish(net.classify(net.norm_relu(x)))


def googlenet() -> bytes:
    """With batch norm, which folds into the convolutions, in place of local response norm."""
    # The channels of a module's 1x1 branch, of both layers in its 3x3 and 5x5 branches, and of its pooled branch.
    stages = [
        [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
        [
            (192, 96, 208, 16, 48, 64),
            (160, 112, 224, 24, 64, 64),
            (128, 128, 256, 24, 64, 64),
            (112, 144, 288, 32, 64, 64),
            (256, 160, 320, 32, 128, 128),
        ],
        [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
    ]
    net = Network((1, 224, 224, 3))
    x = net.conv(net.conv(net.pool(net.conv(net.inputs[0], 64, 7, 2), 3, 2), 64, 1), 192, 3)
    for stage in stages:
        x = net.pool(x, 3, 2)
        for one, before_three, three, before_five, five, pooled in stage:
            x = net.concat(
                net.conv(x, one, 1),
                net.conv(net.conv(x, before_three, 1), three, 3),
                net.conv(net.conv(x, before_five, 1), five, 5),
                net.conv(net.pool(x, 3, 1), pooled, 1),
            )
    return net.finish(net.classify(x))


def unet() -> bytes:
    """At half the paper's width, on 256 by 256 pixels, with padded convolutions."""
    net = Network((1, 256, 256, 3))
    x, skips = net.inputs[0], []
    for channels in (32, 64, 128, 256):
        skips.append(net.conv(net.conv(x, channels, 3), channels, 3))
        x = net.pool(skips[-1], 2, 2)
    x = net.conv(net.conv(x, 512, 3), 512, 3)
    for skip in reversed(skips):
        channels = skip.shape[3]
        x = net.conv(net.conv(net.concat(skip, net.upconv(x, channels)), channels, 3), channels, 3)
    return net.finish(net.conv(x, 2, 1, relu=False))
