"""Training runs whose memory peaks late or rarely. usage: lasting.py SCENARIO BATCH [FOLDER]"""

import os
import random
import sys

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils import data

scenario, batch = sys.argv[1], int(sys.argv[2])
folder = sys.argv[3] if len(sys.argv) > 3 else "."
WIDTH, USUAL, LONGEST = 1024, 64, 512
torch.manual_seed(0)
if "RANK" in os.environ:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")
body = nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(2))).cuda()
head = nn.Linear(WIDTH, 1).cuda()
optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()])


class Texts(data.Dataset):
    """One in `count` is far longer than the rest."""

    def __init__(self, count, longest=LONGEST):
        self.count, self.longest = count, longest

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        is_longest = index == self.count * 7 // 10
        return torch.zeros(self.longest if is_longest else USUAL - index % 8)


class Stream(data.IterableDataset):
    def __iter__(self):
        texts = Texts(12_000)
        return (texts[index] for index in range(len(texts)))


class Buckets:
    """Batches of like lengths, with as many tokens in each."""

    def __init__(self, texts):
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        self.batches = [order[at : at + batch] for at in range(0, len(order) - 1, batch)]
        self.batches[-1] = [index for index in self.batches[-1] if index != order[-1]]
        self.batches.append(order[-max(1, batch * USUAL // LONGEST) :])

    def __iter__(self):
        return iter(self.batches)

    def __len__(self):
        return len(self.batches)


def pad(samples):
    return pad_sequence(samples, batch_first=True)


def loader(dataset, **options):
    return data.DataLoader(dataset, batch, collate_fn=pad, **options)


def forward(shape):
    return body(torch.empty(*shape, WIDTH, device="cuda"))


def step(shape):
    optimizer.zero_grad()
    head(forward(shape)).mean().backward()
    if "RANK" in os.environ:
        torch.distributed.all_reduce(head.weight.grad)
    optimizer.step()


def epoch(batches):
    for tokens in batches:
        step(tokens.shape)


def even(count):
    return data.TensorDataset(torch.zeros(count, USUAL))


def even_loader(count=12_000):
    return data.DataLoader(even(count), batch, collate_fn=lambda rows: pad([r[0] for r in rows]))


def evaluate(batches, keeps=False):
    results = []
    with torch.no_grad():
        for tokens in batches:
            output = forward(tokens.shape)
            results.append(output if keeps else len(output))
    return results


def rare_sample():
    epoch(loader(Texts(12_000), shuffle=True))


def rare_sample_with_workers():
    epoch(loader(Texts(12_000), shuffle=True, num_workers=1))


def rare_sample_in_a_stream():
    epoch(loader(Stream()))


def buckets():
    texts = Texts(12_000)
    epoch(data.DataLoader(texts, batch_sampler=Buckets(texts), collate_fn=pad))


def rare_sample_in_evaluation():
    training, validation = even_loader(), loader(Texts(4000, LONGEST))
    for _ in range(2):
        epoch(training)
        evaluate(validation)


def results_pile_up():
    training, validation = even_loader(), even_loader(900)
    for _ in range(2):
        epoch(training)
        evaluate(validation, keeps=True)


def results_pile_up_on_two_ranks():
    training, validation = even_loader(), even_loader(1200)
    for _ in range(2):
        epoch(training)
        evaluate(validation, keeps=torch.distributed.get_rank() == 0)
        torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def results_never_fit():
    training, validation = even_loader(), even_loader(4000)
    epoch(training)
    evaluate(validation, keeps=True)


def grows_in_a_late_epoch():
    training = even_loader(1200)
    for number in range(30):
        for tokens in training:
            step((len(tokens), USUAL * (3 if number == 27 else 1)))


def evaluates_at_a_late_step():
    training, validation = even_loader(200_000), even_loader(4000)
    for number, tokens in enumerate(training):
        step(tokens.shape)
        if number == 300:
            with torch.no_grad():
                forward((len(next(iter(validation))), USUAL * 6))


def draws_pictures(number, every=3000):
    if number > 0 and number % every == 0:
        with torch.no_grad():
            forward((batch, USUAL * 6))


def draws_at_a_late_step():
    training, number = even_loader(200_000), 0
    for _ in range(4):
        for tokens in training:
            step(tokens.shape)
            number += 1
            if os.environ.get("JUMPS_TO_IT"):
                return draws_pictures(3000)
            draws_pictures(number)


def ends_in_a_call():
    def finish():
        print("finished")
        sys.exit()

    for number in range(1_000_000):
        step((batch, USUAL))
        if number == 199:
            finish()


def sizes_come_in_collating():
    texts = Texts(400_000)
    names = [f"{index:06}.txt" for index in range(len(texts) * 7 // 10 + 1)]  # to the longest

    def load(names):
        return pad([texts[int(name[:6])] for name in names])

    epoch(data.DataLoader(names, batch, shuffle=True, collate_fn=load))


def counts_its_samples():
    training, validation = even_loader(120_000), even_loader(8000)
    seen = 0
    for tokens in training:
        step(tokens.shape)
        seen += len(tokens)
    assert seen == len(training.dataset), "an epoch was short"
    assert sum(evaluate(validation)) == len(validation.dataset)


def counts_its_results():
    training, validation = even_loader(), even_loader(8000)
    epoch(training)
    assert sum(evaluate(validation)) == len(validation.dataset)


def keeps_its_checkpoint():
    path, first = os.path.join(folder, "last.pt"), 0
    if os.path.exists(path):
        saved = torch.load(path)
        first = saved["epoch"] + 1
    training = even_loader()
    for number in range(first, 3):
        epoch(training)
        torch.save({"epoch": number, "ballast": BALLAST}, path)
        if os.environ.get("PREEMPTED"):
            return


def cannot_save():
    for _ in range(120):
        step((batch, USUAL))

    class Gather(torch.autograd.Function):  # as a sharded tensor's, with gradients off inside
        @staticmethod
        def forward(context, part):
            return part.new_empty(2 << 30, dtype=torch.uint8)

    whole = Gather.apply(head.weight)
    torch.save(whole[:1].clone(), os.path.join(folder, "last.pt"))


def sorted_with_no_loader():
    random.seed(0)
    lengths = sorted(min(LONGEST, int(random.lognormvariate(4, 0.7))) + 1 for _ in range(12_000))
    for first in range(0, len(lengths), batch):
        step((len(lengths[first : first + batch]), lengths[first : first + batch][-1]))


def evaluates_only_at_first():
    while True:
        body.eval()
        with torch.no_grad():
            forward((batch, USUAL * 4))
        body.train()
        for _ in range(1_000_000):
            step((batch, USUAL))


def skips_small_losses():
    for _ in range(120):
        loss = head(forward((batch, USUAL))).mean()
        if loss.item() > float(os.environ["LEAST_LOSS"]):
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()


BALLAST = torch.empty(
    64 << 20 if scenario == "keeps_its_checkpoint" else 0, dtype=torch.uint8
).cuda()
globals()[scenario]()
print("finished")
